// The server has codemirror.js beside these files.
export * from "../codemirror/entry.js";
