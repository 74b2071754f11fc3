# From the top of the repository: docker build -f deploy/Dockerfile -t kref .

FROM node:22-bookworm-slim AS node

FROM python:3.13-slim-bookworm AS build
# Building the wheel bundles the dashboard, which takes Node.
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
COPY . /src
RUN python -m venv --without-pip /opt/kref
RUN python -m pip --python /opt/kref/bin/python install --no-cache-dir \
    --constraint /src/constraints.txt "/src[fast]"
RUN find /opt/kref/lib/*/site-packages/scipy -type d -name tests -prune -exec rm -r {} +

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/kref kref
COPY --from=build /opt/kref /opt/kref
# A container is reached from outside its own loopback, so kref will ask for KREF_TOKEN.
ENV PATH=/opt/kref/bin:$PATH KREF_HOST=:: KREF_STATE_DIR=/var/lib/kref
USER 10001
WORKDIR /var/lib/kref
EXPOSE 8000
# No proxy: Docker passes its client's HTTP_PROXY on to containers.
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/healthz' % os.environ.get('KREF_PORT', 8000))"]
ENTRYPOINT ["kref"]
CMD ["serve"]
