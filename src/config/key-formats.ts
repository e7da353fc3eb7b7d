import { BlockList, isIP } from 'node:net';
import { hasValidHost, splitCredentials } from '../common/url-credentials.js';
import { reject } from './faults.js';
import { absolutePath, exactText, type Format, JSON_TEXT, listOf, path, textOf, wholeNumber } from './formats.js';
import { MAX_FRAME_SIDE } from './settings.js';
import { parseSource } from './source.js';
import { topicNameProblem } from './topic-names.js';

export const deviceId: Format<string> = {
  expects: 'a name',
  json: JSON_TEXT,
  read(value) {
    const name = textOf(value);
    const problem = name && topicNameProblem(name);
    return problem ? reject(problem.cause, problem.fix) : name;
  },
};

export const topicPrefix: Format<string> = {
  expects: 'one or more topic levels, as in site/cameras',
  json: JSON_TEXT,
  read(value) {
    const prefix = textOf(value);
    if (prefix?.startsWith('$')) reject('starts with $, which brokers reserve', 'remove it');
    for (const level of prefix?.split('/') ?? []) {
      if (level === '') reject('has an empty level', 'remove the / at the start or end, or the doubled one');
      const problem = topicNameProblem(level, '+, #');
      if (problem) reject(problem.cause, problem.fix);
    }
    return prefix;
  },
};

export const source: Format<string> = {
  expects: 'a URL, a device or a file',
  json: JSON_TEXT,
  read(value, folders) {
    const typed = textOf(value);
    if (typed === undefined) return undefined;
    const parsed = parseSource(typed);
    return parsed.kind === 'file' ? absolutePath(parsed.path, folders) : typed;
  },
};

export const brokerUrl: Format<string> = {
  expects: 'a URL such as mqtt://HOST:1883; the schemes are mqtt, mqtts, ws and wss',
  json: JSON_TEXT,
  read(value) {
    const [, scheme, rest] = /^(mqtts?|wss?)(:\/\/.*)$/i.exec(textOf(value) ?? '') ?? [];
    if (scheme === undefined) return undefined;
    const url = scheme.toLowerCase() + rest;
    if (hasValidHost(splitCredentials(url).url)) return url;
    return reject('the host or port is malformed', 'write mqtt://HOST:PORT or mqtt://USER:PASSWORD@HOST:PORT');
  },
};

export const inputSize: Format<string> = {
  expects: `WIDTHxHEIGHT, as in 640x384, with sides up to ${MAX_FRAME_SIDE}`,
  json: JSON_TEXT,
  read(value, folders) {
    const typed = Array.isArray(value) ? [] : (textOf(value)?.split(/[x×]/i) ?? []);
    const sides = typed.map((side) => wholeNumber(1, MAX_FRAME_SIDE).read(side, folders));
    if (sides.length === 1) sides.push(sides[0]);
    return sides.length === 2 && !sides.includes(undefined) ? sides.join('x') : undefined;
  },
};

export const labelList: Format<string[]> = {
  expects: 'a list of labels',
  json: { type: ['array', 'string'], items: JSON_TEXT, minItems: 1 },
  read(value) {
    const labels = listOf(value)?.map(textOf);
    return labels?.length && labels.every((label) => label !== undefined) ? labels : undefined;
  },
};

/** Never one string, which would need a shell to split it. */
export const commandLine: Format<string[]> = {
  expects: 'a list of a program and its arguments, as in [logger, locked]',
  json: { type: 'array', items: JSON_TEXT, minItems: 1 },
  read(value, folders) {
    if (!Array.isArray(value)) return undefined;
    const [program, ...args] = value.map((word) => exactText.read(word, folders));
    if (!program || !args.every((word) => word !== undefined)) return undefined;
    return [program.includes('/') ? absolutePath(program, folders) : program, ...args];
  },
};

export const labelListOrFile: Format<string | string[]> = {
  expects: 'a list of labels or a path',
  json: labelList.json,
  read(value, folders) {
    const isList = Array.isArray(value) || /^\[|^[^/]*,[^/]*$/.test(textOf(value) ?? '');
    return (isList ? labelList : path).read(value, folders);
  },
};

function listenHostOf(address: string): string | undefined {
  const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(address) ?? [];
  return Number(port) <= 65535 && (ipv6 === undefined || isIP(ipv6) === 6) ? (ipv6 ?? name) : undefined;
}

export const listenAddress: Format<string> = {
  expects: 'HOST:PORT',
  json: JSON_TEXT,
  read(value) {
    const address = textOf(value);
    return address && listenHostOf(address) ? address : undefined;
  },
};

export function splitListenAddress(address: string): { host: string; port: number } {
  return { host: listenHostOf(address) ?? '', port: Number(address.split(':').at(-1)) };
}

export function isLoopback(host: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return host.toLowerCase() === 'localhost' || loopback.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');
}
