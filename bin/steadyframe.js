#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';

// While modules load, V8 would grow its space for young objects, and the daemon would peak some 25 MB higher.
setFlagsFromString('--semi-space-growth-factor=1');
await import('../dist/cli/main.js');
