import { answer, echoTools } from "./echo.mjs";
import { listen, reply } from "./listen.mjs";

const tools = echoTools();

listen((body, response) => reply(response, answer(body, tools)));
