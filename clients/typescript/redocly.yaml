# openapi-typescript reads this file, and applies the decorator before it writes src/schema.ts.
plugins:
  - ./later-fields.cjs
decorators:
  sdk/later-fields: on
