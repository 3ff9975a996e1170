-- Made-up customers. `remit sql-setup` adds the privileges and the row filter.
CREATE SCHEMA desk;
CREATE TABLE desk.customers (id text PRIMARY KEY, name text NOT NULL, email text NOT NULL);
INSERT INTO desk.customers VALUES
  ('c-101', 'First Customer', 'first@example.com'),
  ('c-102', 'Second Customer', 'second@example.com');

CREATE ROLE desk_reader LOGIN PASSWORD 'only-for-this-example';
