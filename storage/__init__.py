"""All SQL: the schema, the writer, the aggregates and the queries."""
