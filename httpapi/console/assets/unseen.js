// Finds the characters that show nothing or reorder their neighbours, other than where ordinary writing needs them.

const { raw } = String;
const invisible = raw`(?![ \t\n]|\r\n)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\uFFFC\u{1D159}]`;
const emoji = raw`[\p{Extended_Pictographic}\p{Emoji_Modifier}]`;
/** The scripts whose spelling uses the zero-width joiner and non-joiner. */
const joining = ["Arab", "Syrc", "Nkoo", "Deva", "Beng", "Guru", "Gujr", "Orya", "Taml", "Telu", "Knda", "Mlym", "Sinh",
  "Mymr", "Khmr"].map((script) => raw`\p{Script_Extensions=${script}}`).join("");
const joiningLetter = raw`[[[${joining}]&&[\p{L}\p{M}]]--\p{Script_Extensions=Latin}]`;
const cjk = raw`[\p{Script_Extensions=Han}\p{Script_Extensions=Hiragana}\p{Script_Extensions=Katakana}]`;
/** The letters of scripts that put no visible space between words. */
const unspaced = raw`[[\p{Script=Thai}\p{Script=Lao}\p{Script=Khmer}\p{Script=Myanmar}]&&[\p{L}\p{M}]]`;
const noBreak = raw`[\u00A0\u202F]`;

/** Each takes one character in its place, or one known flag, so that no run of them can carry a text. */
const ordinary = [
  raw`\p{RGI_Emoji_Tag_Sequence}`,
  // An emoji, which may be newer than the browser, and its presentation.
  raw`${emoji}[\uFE0E\uFE0F]?`,
  raw`(?<=${emoji}\uFE0F?)\u200D(?=${emoji})`,
  raw`(?<=[0-9#*])\uFE0F(?=\u20E3)`,
  raw`(?<=${joiningLetter})[\u200C\u200D](?![A-Za-z0-9])`,
  // A Persian suffix after a number or a foreign word.
  raw`(?<=[\p{L}\p{N}])\u200C(?=[\p{Script=Arabic}&&\p{L}])`,
  // The form of an ideograph, as in Japanese names.
  raw`(?<=\p{Script=Han})[\uFE00-\uFE02\u{E0100}-\u{E010F}]`,
  raw`(?<=${cjk})\u3000|\u3000(?=${cjk})`,
  raw`(?<=${unspaced})\u200B(?=${unspaced})`,
  raw`(?<=[\p{Script=Mongolian}&&\p{L}])[\u180B-\u180F]`,
  // Arabic signs that are drawn around a number.
  raw`[\u0600-\u0605\u06DD](?=[\p{Script_Extensions=Arabic}&&\p{Nd}])`,
  // Spaces in amounts and times, and in French punctuation.
  raw`(?<=[\p{Nd}«])${noBreak}(?=\S)|(?<=\S)${noBreak}(?=[;:!?»])`,
].join("|");

const candidates = new RegExp(raw`(?![ -~])(?:${ordinary}|(?<unseen>${invisible}))`, "gv");

/**
 * @param {string} text
 * @returns {Generator<{character: string, index: number}>}
 */
export function* unseenIn(text) {
  for (const { groups, index } of text.matchAll(candidates)) {
    if (groups?.unseen) yield { character: groups.unseen, index };
  }
}
