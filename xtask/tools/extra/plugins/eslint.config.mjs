import js from "@eslint/js"
import { defineConfig } from "eslint/config"
import typescript from "typescript-eslint"

export default defineConfig(
  js.configs.recommended,
  typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    // The type checker finds undefined names, and knows Node's own.
    rules: { "no-undef": "off" },
  },
  { files: ["tests/**"], extends: [typescript.configs.disableTypeChecked] },
)
