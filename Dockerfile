# `crcr serve` in a container. docs/one-machine.md has the steps.
FROM python:3.13-slim AS build
RUN python3 -m venv /tmp/tools && /tmp/tools/bin/pip install --quiet uv==0.13.15
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/crcr /tmp/tools/bin/uv sync --quiet --frozen --no-default-groups --no-editable --compile-bytecode

FROM python:3.13-slim
COPY --from=build /opt/crcr /opt/crcr
RUN useradd --uid 10001 crcr && install --directory --owner crcr --mode 0700 /var/lib/crcr
USER 10001
ENV PATH=/opt/crcr/bin:$PATH
VOLUME /var/lib/crcr
EXPOSE 8080
ENTRYPOINT ["crcr"]
CMD ["serve", "--env-file", "/etc/crcr/crcr.env", "--data", "/var/lib/crcr", "--host", "0.0.0.0", "--port", "8080"]
