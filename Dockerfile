# docker build -t sandmesh .                        the program, without a shell
# docker build -t sandmesh:full --target full .     with Node and Chromium, for stdio and WebMCP backends
# Both hold the default model for search, unless you add --build-arg MODEL=off.

FROM --platform=$BUILDPLATFORM node:22-bookworm-slim AS node

FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
# npm fetches the JavaScript engine and the console's editor.
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
# The base image would keep to its own Go, even if go.mod names one with more security fixes.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
# With these folders, git can read the commit for the version from the references that were copied.
RUN mkdir -p .git/objects .git/refs \
 && make dist TARGETS="linux/${TARGETARCH:-$(go env GOARCH)}" VERSION="$VERSION"
# /out is what both images share. Group 0 may write too, for platforms that pick the user.
RUN install -d /out/usr/local/bin /out/usr/share/doc/sandmesh /out/etc/sandmesh \
 && tar -xzf dist/*.tar.gz --strip-components 1 -C /out/usr/share/doc/sandmesh \
 && mv /out/usr/share/doc/sandmesh/sandmesh /out/usr/local/bin/ \
 && install -d -m 1777 /out/tmp \
 && install -d -m 770 -o 65532 -g 0 /out/data
# The program looks for models in ../share/sandmesh/models. Ours is the same licence as the model's.
ARG MODEL=on
ARG HF_ENDPOINT
RUN if [ "$MODEL" != off ]; then \
      make model && install -d /out/usr/local/share/sandmesh && cp -R .tools/models /out/usr/local/share/sandmesh/ \
      && install -m 644 LICENSE internal/tools/dist/model-notice.txt /out/usr/local/share/sandmesh/models/; \
    fi

FROM node:22-bookworm-slim AS full
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates chromium fonts-dejavu-core tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --no-create-home --home-dir /data sandmesh
COPY --from=build /out/ /
ENV HOME=/data SANDMESH_DATA_DIR=/data/sandmesh
USER 65532:65532
WORKDIR /etc/sandmesh
VOLUME /data
EXPOSE 8123
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["sandmesh", "health"]
# tini reaps the processes that npx and Chromium leave behind.
ENTRYPOINT ["tini", "-s", "--", "sandmesh"]
CMD ["serve", "--listen", ":8123"]

FROM scratch AS minimal
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
ENV HOME=/data SANDMESH_DATA_DIR=/data/sandmesh PATH=/usr/local/bin
USER 65532:65532
WORKDIR /etc/sandmesh
VOLUME /data
EXPOSE 8123
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["sandmesh", "health"]
ENTRYPOINT ["sandmesh"]
CMD ["serve", "--listen", ":8123"]
