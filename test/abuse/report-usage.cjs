// Preloaded by capped.js into every process. A child may be killed as soon as it has answered, so it also reports meanwhile.
const { appendFileSync } = require('node:fs');

const report = () => appendFileSync(process.env.USAGE_FILE, `${Math.round(process.resourceUsage().maxRSS / 1024)}\n`);
setInterval(report, 20).unref();
process.on('exit', report);
