#!/usr/bin/env node
import { launch } from "./launch.js"

launch(process.argv.length > 2 ? process.argv.slice(2) : ["mcp"])
