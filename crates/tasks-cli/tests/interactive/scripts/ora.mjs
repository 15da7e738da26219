// Prints two errors, and then spins with a text that is wider than the terminal.
import { setTimeout } from "node:timers/promises";
import ora from "ora";

console.log("error: one\nerror: two");
const spinner = ora({ interval: 10 }).start();
for (let step = 0; step < 10; step++) {
  spinner.text = `building ${String(step).repeat(200)}`;
  await setTimeout(30);
}
spinner.succeed("built");
