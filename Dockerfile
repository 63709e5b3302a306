FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/cuelight && /opt/cuelight/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/cuelight /opt/cuelight
RUN useradd --uid 10001 --no-create-home cuelight && install -d -o cuelight -m 700 /data
ENV PATH=/opt/cuelight/bin:$PATH CUELIGHT_HOST=0.0.0.0 CUELIGHT_PORT=8080 CUELIGHT_DATA=/data
USER 10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["cuelight"]
CMD ["serve"]
