// Answers each line of JSON on standard input with one line of JSON.
import { registerHooks } from "node:module";
import { createInterface } from "node:readline";

// GitHub's parser is written for a bundler, and imports JSON without saying so.
registerHooks({
  load: (url, context, next) =>
    next(url, url.endsWith(".json") ? { ...context, importAttributes: { type: "json" } } : context),
});

async function workflows({ files }) {
  const { convertWorkflowTemplate, NoOperationTraceWriter, parseWorkflow } = await import("@actions/workflow-parser");
  const provider = { getFileContent: async ({ path }) => ({ name: path, content: files[path] }) };
  const errors = [];
  for (const [name, content] of Object.entries(files)) {
    const { context, value } = parseWorkflow({ name, content }, new NoOperationTraceWriter());
    if (value) await convertWorkflowTemplate(context, value, provider, { fetchReusableWorkflowDepth: 1 });
    errors.push(...context.errors.getErrors().map((error) => error.message));
  }
  return errors;
}

async function actions({ files }) {
  const { NoOperationTraceWriter } = await import("@actions/workflow-parser");
  const { convertActionTemplate, parseAction } = await import("@actions/workflow-parser/actions/index");
  return Object.entries(files).flatMap(([name, content]) => {
    const { context, value } = parseAction({ name, content }, new NoOperationTraceWriter());
    if (value) convertActionTemplate(context, value);
    return context.errors.getErrors().map((error) => error.message);
  });
}

async function iam({ policy, action, resource, context, account }) {
  const { runSimulation } = await import("@cloud-copilot/iam-simulate");
  const principal = `arn:aws:iam::${account}:role/judged`;
  const answer = await runSimulation(
    {
      request: { principal, action, resource: { resource, accountId: account }, contextVariables: context },
      identityPolicies: [{ name: "judged", policy }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      // A key is reached only if its own policy defers to IAM, as the default one does.
      resourcePolicy: action.startsWith("kms:") ? deferringToIam(account) : undefined,
    },
    {},
  );
  return answer.overallResult ?? answer.errors;
}

function deferringToIam(account) {
  const statement = { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${account}:root` }, Action: "*", Resource: "*" };
  return { Version: "2012-10-17", Statement: [statement] };
}

for await (const line of createInterface({ input: process.stdin })) {
  const question = JSON.parse(line);
  console.log(JSON.stringify(await { workflows, actions, iam }[question.judge](question)));
}
