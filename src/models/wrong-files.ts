import { extname } from 'node:path';

interface WrongFile {
  start: RegExp;
  /** The endings under which such a file is what it should be. */
  rightAs?: string[];
  what: string;
  fix: string;
}

const EXPORT_IT = 'export it to ONNX, as docs/models.md shows; renaming does not convert it';

const WRONG_FILES: WrongFile[] = [
  {
    start: /^version https:\/\/git-lfs/,
    what: 'a Git LFS pointer, not the model itself',
    fix: 'run git lfs pull, or download the raw file',
  },
  {
    start: /^(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|\?xml)/i,
    what: 'a web page, not the model itself',
    fix: "download it again by the file's raw link",
  },
  { start: /^PK.*\/data(\.pkl|\/0)|^\x80.\x8a\nl/s, rightAs: ['.torchscript'], what: 'a PyTorch file', fix: EXPORT_IT },
  {
    start: /^PK/,
    rightAs: ['.torchscript', '.engine', '.trt', '.plan'],
    what: 'an archive',
    fix: 'unpack it, or if it is a checkpoint export it to ONNX',
  },
  { start: /^.{4}TFL3/s, what: 'a TensorFlow Lite file', fix: EXPORT_IT },
  {
    start: /^ftrt/,
    rightAs: ['.engine', '.trt', '.plan'],
    what: 'a TensorRT engine',
    fix: 'give it the ending .engine',
  },
];

/** Says what a file is and what to do, if its first bytes show that it is no model for its name. */
export function mistakeIn(file: string, firstBytes: Buffer): string | null {
  const start = firstBytes.toString('latin1');
  const wrong = WRONG_FILES.find((kind) => kind.start.test(start));
  return wrong && !wrong.rightAs?.includes(extname(file).toLowerCase()) ? `is ${wrong.what}; ${wrong.fix}` : null;
}
