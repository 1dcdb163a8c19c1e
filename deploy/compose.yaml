# The server, a runner for ladders, PostgreSQL and Prometheus on one machine: see docs/kubernetes.md.
name: guandan

services:
  guandan:
    build: &build
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve]
    environment:
      GUANDAN_DATABASE: postgresql://guandan@postgres/guandan
      # The password is kept out of the URL, where it would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
      GUANDAN_ADMIN_TOKEN: ${GUANDAN_ADMIN_TOKEN:?set it to a secret of at least 16 characters}
      # Refuses other host names, since any website could point its own at 127.0.0.1 and call the published port.
      GUANDAN_ALLOWED_HOSTS: guandan
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    networks: [default, runners]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
    stop_grace_period: 15s
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  runner:
    build: *build
    command: [runner, --cores, "${RUNNER_CORES:-2}", --folder, /data]
    environment:
      GUANDAN_SERVER: guandan:50051
      GUANDAN_TOKEN: ${RUNNER_TOKEN:-$GUANDAN_ADMIN_TOKEN}
    networks: [runners]
    depends_on:
      guandan:
        condition: service_healthy
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    # A volume, because a tmpfs would keep submissions in memory and Docker forbids running programs from one.
    volumes: [/data]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Docker's own profiles forbid the namespaces and mounts that the sandbox is made of.
      - seccomp=unconfined
      - apparmor=unconfined
      # The kernel mounts a new /proc for a sandbox only if no part of the container's is masked.
      - systempaths=unconfined

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: guandan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Checks over TCP, because the first start runs a temporary PostgreSQL that listens only on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=guandan]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./chart/monitoring:/etc/prometheus/chart/monitoring:ro
      - prometheus:/prometheus
    restart: unless-stopped

networks:
  # Gives the runner no route to PostgreSQL, Prometheus or the internet.
  runners:
    internal: true

volumes:
  postgres:
  prometheus:
