#!/usr/bin/env node
import { launch } from "./launch.js"

launch(process.argv.slice(2))
