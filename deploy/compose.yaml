# The server, PostgreSQL and Prometheus on one machine: see docs/kubernetes.md.
name: guandan

services:
  guandan:
    build:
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

volumes:
  postgres:
  prometheus:
