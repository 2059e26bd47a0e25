FROM python:3.13-slim

WORKDIR /src
COPY requirements/run.lock requirements/dev.lock ./
# The dev lock serves only as the pin for the `redis` extra.
RUN pip install --no-cache-dir --requirement run.lock --constraint dev.lock redis
COPY pyproject.toml README.md LICENSE ./
COPY proxy proxy
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 1000 --create-home --home-dir /data sidelight

# A new named volume starts as a copy of this folder.
COPY --chown=sidelight docker/config.json /data/
ENV SIDELIGHT_HOME=/data PYTHONUNBUFFERED=1
VOLUME /data
WORKDIR /data
USER sidelight

EXPOSE 8787
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8787/healthz')"]
ENTRYPOINT ["sidelight"]
CMD ["serve"]
