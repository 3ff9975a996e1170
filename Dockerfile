# UNTESTED: CI has no container engine. See docs/operations.md.

# The full image has the compiler that better-sqlite3 needs where it finds no prebuilt binary.
FROM node:22-bookworm AS build
WORKDIR /source
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /opt/remit
COPY --from=build /source/package.json ./
COPY --from=build /source/node_modules node_modules
COPY --from=build /source/dist dist
COPY --from=build /source/schema schema
COPY --from=build /source/profiles profiles
COPY --from=build /source/examples examples
RUN ln -s /opt/remit/dist/bin/remit.js /usr/local/bin/remit \
  && install -d -o node -g node -m 700 /var/lib/remit

USER node
ENV REMIT_STATE=/var/lib/remit
# Mount remit.yaml and remit.lock here.
WORKDIR /etc/remit
EXPOSE 7410
ENTRYPOINT ["remit"]
CMD ["--help"]
