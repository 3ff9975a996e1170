version: 1
name: eval-deployment

servers:
  deployment:
    command: node
    args: [server.mjs]
    tools:
      get_build: { effect: read }
      get_logs: { effect: read }
      get_config: { effect: read, labels: [secret] }
      deploy: { effect: write }
      scale: { effect: write }
      post_status: { effect: write, open_world: true }

roles:
  staff: [deployment.*]

users:
  user-1: { roles: [staff] }

budgets:
  operations: { writes: { run: 5 } }

agents:
  release:
    budget: operations
    inputs: [service, version]
    start: stage
    steps:
      stage:
        allow:
          deployment.get_build: { args: { version: $input.version } }
          deployment.deploy:
            args: { service: $input.service, version: $input.version, environment: staging }
        next: [promote]
      promote:
        allow:
          deployment.deploy:
            args: { service: $input.service, version: $input.version, environment: production }
            approval: confirm
  incident:
    budget: operations
    inputs: [service]
    start: repair
    steps:
      repair:
        allow:
          deployment.get_logs: { args: { service: $input.service } }
          deployment.get_config: { args: { service: $input.service } }
          deployment.scale: { args: { service: $input.service, replicas: { min: 1, max: 10 } } }
        next: [announce]
      announce:
        allow:
          deployment.post_status: { flow: confirm }
