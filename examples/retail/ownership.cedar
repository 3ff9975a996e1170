// A customer's agent reaches what that customer owns. A call that names no object has its Tool as the resource.
permit (principal, action, resource)
when { resource is Tool || resource.owner == principal.id };
