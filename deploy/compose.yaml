# UNTESTED: CI has no container engine. See docs/operations.md.
#
#   export REMIT_PROJECT=/path/to/project              # holds remit.yaml and remit.lock
#   export REMIT_MASTER_KEY=$(openssl rand -base64 32) # keep both values for later starts
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   docker compose up --build
#   docker compose exec remit remit apply              # after changing the files

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: remit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, remit]
      interval: 2s
      retries: 30

  remit:
    build: ..
    command: serve --host 0.0.0.0 --trusted-proxy 172.30.74.2 --drain 20s
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    deploy: { replicas: 2 }
    depends_on:
      postgres: { condition: service_healthy }
    # Add the variables that remit.yaml refers to.
    environment:
      REMIT_DATABASE_URL: postgres://remit:${POSTGRES_PASSWORD:?}@postgres/remit
      REMIT_MASTER_KEY: ${REMIT_MASTER_KEY:?}
    volumes: ["${REMIT_PROJECT:?}:/etc/remit:ro"]
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:7410/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 5s

  proxy:
    image: caddy:2
    ports: ["127.0.0.1:8443:8443"]
    depends_on:
      remit: { condition: service_healthy }
    configs: [{ source: caddy, target: /etc/caddy/Caddyfile }]
    volumes: [certificates:/data]
    networks:
      default: { ipv4_address: 172.30.74.2 }

configs:
  caddy:
    content: |
      localhost:8443 {
        tls internal
        reverse_proxy {
          dynamic a remit 7410
          lb_try_duration 5s
        }
      }

networks:
  default:
    ipam:
      config: [{ subnet: 172.30.74.0/24, ip_range: 172.30.74.128/25 }]

volumes:
  database:
  certificates:
