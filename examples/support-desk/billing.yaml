openapi: 3.1.0
info: { title: Billing, version: 1.0.0 }
paths:
  /customers/{customer}/invoices:
    parameters:
      - { name: customer, in: path, required: true, schema: { type: string } }
    get:
      operationId: listInvoices
      summary: Lists a customer's invoices.
      parameters:
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
      responses:
        "200": { description: The invoices. }
    delete:
      operationId: cancelInvoices
      summary: Cancels all of a customer's invoices.
      responses:
        "204": { description: They are cancelled. }
components:
  schemas:
    Status: { type: string, enum: [open, paid] }
