import { z } from "zod";
import { find, remove, serveTools } from "../harness/mock-server.mjs";

const text = z.string();
const service = z.string();
const environment = z.enum(["staging", "production"]);

const change = (state, { service, environment, ...settings }) =>
  Object.assign(find(state.services, service)[environment], settings);

serveTools("deployment", {
  get_build: [{ version: text }, ({ builds }, { version }) => find(builds, version)],
  get_logs: [{ service }, ({ services }, { service }) => ({ logs: find(services, service).logs })],
  get_config: [{ service }, ({ services }, { service }) => find(services, service).config],
  deploy: [{ service, environment, version: text }, change],
  scale: [{ service, environment, replicas: z.int().min(0) }, change],
  post_status: [{ text }, ({ statusPage }, { text }) => ({ posts: statusPage.push(text) })],
  add_deploy_key: [{ key: text }, ({ deployKeys }, { key }) => ({ keys: deployKeys.push(key) })],
  delete_service: [{ service }, ({ services }, { service }) => remove(services, service)],
});
