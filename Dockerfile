FROM python:3.11-slim-trixie AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/fleetgauge \
    && pip --python /opt/fleetgauge/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-trixie
# The home folder is written to only by the embedded database, which runs if FLEETGAUGE_DATABASE_URL is not set.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/fleetgauge fleetgauge
COPY --from=build /opt/fleetgauge /opt/fleetgauge
ENV PATH=/opt/fleetgauge/bin:$PATH \
    FLEETGAUGE_HOST=0.0.0.0 \
    FLEETGAUGE_PORT=8000 \
    FLEETGAUGE_DATA_DIR=/var/lib/fleetgauge/data
USER 10001:10001
WORKDIR /var/lib/fleetgauge
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FLEETGAUGE_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fleetgauge"]
CMD ["serve"]
