"""What every route shares: parameters, paging, CSV and problem documents."""
