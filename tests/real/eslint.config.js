import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  { files: ["src/**", "tests/real/page.js"], languageOptions: { globals: globals.browser } },
];
