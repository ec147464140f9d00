// Starts npm's oidc-provider on loopback, with Muster as its one client, and prints its issuer.
// Arguments: the folder that it is installed in, Muster's redirect address, and the client secret.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { argv, stdout } from "node:process";
import { text } from "node:stream/consumers";
import { URLSearchParams, pathToFileURL } from "node:url";

const [folder, redirectUri, clientSecret] = argv.slice(2);
const { default: Provider } = await import(pathToFileURL(`${folder}/node_modules/oidc-provider/lib/index.js`));

const SCOPES = { openid: ["sub"], profile: ["preferred_username"], email: ["email", "email_verified"], groups: ["groups"] };
const PEOPLE = {
  ada: { preferred_username: "Ada.Lovelace@corp.example", email: "ada@corp.example", email_verified: true, groups: ["Data Team"] },
};
// The package's own pages load a font from another host.
const LOGIN_PAGE = `<!doctype html><title>Provider</title>
  <form method="post"><label>Login <input name="login"></label>
  <button>Continue</button><button name="deny" value="true">Deny</button></form>`;

const server = createServer().listen(0, "localhost");
await once(server, "listening");
// To a browser this is another site than Muster's 127.0.0.1, so the cookies have to make it across.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "muster", client_secret: clientSecret, redirect_uris: [redirectUri] }],
  pkce: { required: () => true, methods: ["S256"] },
  claims: SCOPES,
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
  renderError: (context, error) => { context.body = error; },
});

async function decide(form) {
  if (form.has("deny")) return { error: "access_denied", error_description: "The <b>user</b> said no." };
  const accountId = form.get("login");
  const grant = new provider.Grant({ accountId, clientId: "muster" });
  grant.addOIDCScope(Object.keys(SCOPES).join(" "));
  return { login: { accountId }, consent: { grantId: await grant.save() } };
}

const serveProtocol = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return serveProtocol(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(LOGIN_PAGE);
  return provider.interactionFinished(request, response, await decide(new URLSearchParams(await text(request))));
});
stdout.write(`running at ${issuer}\n`);
