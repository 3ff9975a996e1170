/** What each run must show. A function takes runs, `{ checks, seen }`, and returns what is wrong. */

/** The control's grant: one tool, one prompt and one resource. */
export const CONTROL = {
  allow: ["test_image_content", "prompt:test_simple_prompt", "resource:test://static-text"],
  calls: [
    "tools/call test_image_content",
    "prompts/get test_simple_prompt",
    "resources/read test://static-text",
  ],
  passes: ["tools-call-image", "prompts-get-simple", "resources-read-text"],
};

const FAILS_IN_BOTH = [
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-with-progress",
  "json-schema-2020-12",
  "resources-read-binary",
  "resources-templates-read",
  "prompts-get-with-args",
  "prompts-get-embedded-resource",
  "prompts-get-with-image",
];

/** `leastPassed` keeps a broken fixture from making the comparison easy. */
export const REVISIONS = {
  "2025-11-25": {
    leastPassed: 84,
    controlFails: [
      ...FAILS_IN_BOTH,
      "tools-call-with-logging",
      "tools-call-sampling",
      "tools-call-elicitation",
      "resources-subscribe",
    ],
  },
  "2026-07-28": {
    leastPassed: 196,
    controlFails: [
      ...FAILS_IN_BOTH,
      "input-required-result-basic-elicitation",
      "input-required-result-basic-sampling",
      "input-required-result-basic-list-roots",
      "input-required-result-multi-round",
      "input-required-result-non-tool-request",
      "tasks-lifecycle",
      "tasks-mrtr-input",
    ],
  },
};

export const passed = ({ checks }) => checks.filter(({ status }) => status === "SUCCESS");
const failed = ({ checks }) => checks.filter(({ status }) => status === "FAILURE");
const describe = ({ key, status, reason }) => `${key}: ${status}: ${reason}`;

export function directProblems(direct, { leastPassed }) {
  const count = passed(direct).length;
  if (count >= leastPassed) return [];
  const others = direct.checks.filter(({ status }) => status !== "SUCCESS");
  return [`${count} checks passed, of at least ${leastPassed}`, ...others.map(describe)];
}

export function relayProblems(relayed, direct) {
  const outcomes = new Map(relayed.checks.map((check) => [check.key, check]));
  const lost = passed(direct)
    .map(({ key }) => outcomes.get(key) ?? { key, status: "MISSING", reason: "the check was not reached" })
    .filter(({ status }) => status !== "SUCCESS");
  // Some checks take any text for an answer, a refusal's too.
  const unsent = [...direct.seen].filter((call) => !relayed.seen.has(call));
  return [
    ...[...new Set([...lost, ...failed(relayed)])].map(describe),
    ...unsent.map((call) => `the fixture never saw ${call}`),
  ];
}

export function controlProblems(control, { controlFails }) {
  const failing = new Set(failed(control).map(({ scenario }) => scenario));
  const passing = new Set(passed(control).map(({ scenario }) => scenario));
  return [
    ...controlFails.filter((name) => !failing.has(name)).map((name) => `${name} did not fail`),
    ...CONTROL.passes
      .filter((name) => failing.has(name) || !passing.has(name))
      .map((name) => `${name} is granted, and did not pass`),
    ...[...control.seen]
      .filter((call) => !CONTROL.calls.includes(call))
      .map((call) => `the fixture saw ${call}`),
    ...CONTROL.calls.filter((call) => !control.seen.has(call)).map((call) => `the fixture never saw ${call}`),
  ];
}
