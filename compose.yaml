# Fleetgauge on TimescaleDB Community. docs/running.md says how to use it.
name: fleetgauge

services:
  fleetgauge:
    build: .
    environment:
      FLEETGAUGE_DATABASE_URL: postgresql://fleetgauge@database/fleetgauge
      # Apart from the URL, so that no character needs escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:-fleetgauge}
      # With no token only loopback is served, and nothing that enters a container comes from there.
      FLEETGAUGE_ADMIN_TOKEN: ${FLEETGAUGE_ADMIN_TOKEN:?set it to a long random secret}
      FLEETGAUGE_WORKERS: ${FLEETGAUGE_WORKERS:-2}
    ports:
      - "${FLEETGAUGE_PORT:-8000}:8000"
    depends_on:
      database:
        condition: service_healthy
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    stop_grace_period: 30s
    restart: unless-stopped

  # No port is published: only the service above reaches it.
  database:
    image: timescale/timescaledb:2.29.2-pg17
    environment:
      POSTGRES_USER: fleetgauge
      POSTGRES_DB: fleetgauge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-fleetgauge}
      TIMESCALEDB_TELEMETRY: "off"
      # The image's tuner allows as few as 25 connections on a small machine.
      TS_TUNE_MAX_CONNS: "200"
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 1gb
    healthcheck:
      # Over TCP, because the temporary server of the first start listens only on its socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=fleetgauge"]
      interval: 5s
      timeout: 5s
      retries: 12
      start_period: 60s
    stop_grace_period: 2m
    restart: unless-stopped

volumes:
  database:
