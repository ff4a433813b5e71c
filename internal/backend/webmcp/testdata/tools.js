const add = (name, execute, more, options) => document.modelContext.registerTool({ name, description: `The tool ${name}`, execute, ...more }, options);
const AsyncFunction = (async () => {}).constructor;
add("run", ({ code }, { signal }) => new AsyncFunction("signal", code)(signal));
