# UNTESTED: this file has never been built.
# The official nginx image, with the module loaded.

ARG NGINX_TAG=stable

FROM nginx:${NGINX_TAG} AS build
COPY --from=rust:1-slim /usr/local/cargo /usr/local/cargo
COPY --from=rust:1-slim /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup
RUN apt-get update && apt-get install -y --no-install-recommends make
RUN curl -fsSL "https://nginx.org/download/nginx-${NGINX_VERSION}.tar.gz" | tar -xz -C /usr/src
COPY . /usr/src/module
RUN make -C /usr/src/module module NGINX_SOURCE="/usr/src/nginx-${NGINX_VERSION}"

FROM nginx:${NGINX_TAG}
COPY --from=build /usr/src/module/dist/ngx_http_limit_traffic_module.so /usr/lib/nginx/modules/
RUN sed -i '1i load_module modules/ngx_http_limit_traffic_module.so;' /etc/nginx/nginx.conf
