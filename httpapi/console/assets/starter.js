// A first call of a tool, from its schema. Whatever comes from the schema is quoted, so that it cannot be code.

const blanks = new Map(
  Object.entries({ string: '""', integer: "0", number: "0", boolean: "false", array: "[]", object: "{}" }),
);

/**
 * Gives each required argument with a value of its type, as JSON.
 * @param {JSONText} inputSchema
 */
function requiredArguments(inputSchema) {
  const { properties, required } = JSON.parse(inputSchema) ?? {};
  return (Array.isArray(required) ? required.map(String) : []).map((key) => {
    const { type, enum: choices } = properties?.[key] ?? {};
    if (typeof choices?.[0] === "string") return [key, JSON.stringify(choices[0])];
    return [key, blanks.get([type].flat()[0]) ?? "null"];
  });
}

/** @param {ToolDetails} tool */
export function starterScript({ name, inputSchema }) {
  const lines = requiredArguments(inputSchema)
    .map(([key, value]) => `\n  ${/^[A-Za-z_]\w*$/.test(key) ? key : JSON.stringify(key)}: ${value},`);
  return `const result = await toolmesh.${name}({${lines.join("")}${lines.length > 0 ? "\n" : ""}});\nreturn result;\n`;
}

/** @param {ToolDetails} tool */
export function starterInput({ inputSchema }) {
  const lines = requiredArguments(inputSchema).map(([key, value]) => `\n  ${JSON.stringify(key)}: ${value}`);
  return lines.length > 0 ? `{${lines.join(",")}\n}` : "{}";
}
