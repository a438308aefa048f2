// ICU's output for random cases in every locale of the table that Node's ICU has.
// Usage, in the format directory:
//   node testdata/sweep.mjs [SEED] > sweep.jsonl && go test -run ICU . -vectors sweep.jsonl
import { readFileSync } from "node:fs";

if (!process.versions.cldr.startsWith("48")) throw new Error(`this Node has CLDR ${process.versions.cldr}, not 48`);

const listed = Intl.supportedValuesOf("currency");

function icu(locale, { format, value, currency, signed, digits, tz }) {
  if (tz) {
    const dateStyle = format === "datetime" ? "medium" : undefined;
    const text = new Date(value * 1000).toLocaleString(locale, { dateStyle, timeStyle: "medium", timeZone: tz, calendar: "gregory" });
    return text.replace(/\u202f/g, " ");
  }
  const [fewest, most] = listed.includes(currency) ? [] : { number: [0, 8], money: [2, 8], price: [digits, digits] }[format] ?? [2, 2];
  const options = { minimumFractionDigits: fewest, maximumFractionDigits: most, signDisplay: signed ? "exceptZero" : "negative" };
  if (format === "percent") {
    const text = Intl.NumberFormat(locale, { ...options, style: "percent" }).format(value + "e-2");
    return text.replace(/(\p{Nd})(?=\p{Cf}*[%٪])/u, "$1 ");
  }
  // Intl refuses a code such as USDT, so ZZZ holds its place.
  const code = listed.includes(currency) ? currency : "ZZZ";
  if (currency) Object.assign(options, { style: "currency", currency: code });
  // Our own rule: without a known precision, a value that would round to zero keeps its decimals.
  const isZero = (decimals) => !/[1-9]/.test(Intl.NumberFormat("en", { maximumFractionDigits: decimals }).format(value));
  if (format !== "price" && !listed.includes(currency) && isZero(most) && !isZero(20)) {
    const [mantissa, exponent = 0] = value.split("e");
    const sent = Math.min((mantissa.split(".")[1] ?? "").length - exponent, 20);
    Object.assign(options, { minimumFractionDigits: sent, maximumFractionDigits: sent });
  }
  return Intl.NumberFormat(locale, options).format(value).replace("ZZZ", currency);
}

let state = Number(process.argv[2] ?? 1);
const below = (n) => (state = (state * 48271) % 2147483647) % n;
const pick = (list) => list[below(list.length)];
const digits = (count) => Array.from({ length: count }, () => pick("01234567899950")).join("");
const plain = () => pick(["", "-"]) + BigInt(digits(1 + below(12))) + pick(["", `.${digits(1 + below(11))}`]);
const number = () => plain() + pick(["", "", "", `e${below(24) - 16}`]);

const table = readFileSync(new URL("../internal/cldr/table.go", import.meta.url), "utf8");
const ids = [...table.matchAll(/^\t\{"([\w-]+)", (?:true|false),/gm)].map((match) => match[1]);
const tags = ids.filter((id) => new Intl.NumberFormat(id).resolvedOptions().locale === id);
tags.push("zh-TW", "zh-HK", "zh-MO", "zh-SG", "sr-ME", "sr-BA", "pa-PK", "uz-AF", "de-US", "iw-IL", "tl");
tags.push("ar-EG-u-nu-latn", "fa-u-nu-latn", "bn-u-nu-latn", "my-u-nu-latn", "mr-u-nu-latn");

const currencies = [...listed, "USDT", "BTC", "XAU", undefined];
const zones = ["UTC", "America/St_Johns", "Asia/Kathmandu", "Europe/Berlin", "Pacific/Auckland"];

// Where ICU departs from CLDR's data, which package format follows.
const europeanEnglish = /^en-(BE|CH|CZ|DE|DK|EE|ES|FI|FR|GE|HU|IT|LT|LV|NL|NO|PL|PT|RO|SE|SI|SK|UA)$/;
const departs = (locale, { format, currency }) =>
  format === "money"
    ? europeanEnglish.test(locale) || (locale === "pt-CV" && currency !== "CVE") || (locale === "sr-Cyrl-ME" && currency === "BAM")
    : locale === "ku-Latn-IQ" && format.endsWith("time");

for (const locale of tags) {
  const print = (one) => departs(locale, one) || console.log(JSON.stringify({ locale, ...one, want: icu(locale, one) }));
  for (const currency of currencies) print({ format: "money", value: number(), currency, signed: below(2) === 0 });
  for (let hour = 0; hour < 24; hour++) {
    print({ format: pick(["number", "lots", "price"]), value: number(), digits: below(9) });
    print({ format: "percent", value: plain() });
    print({ format: "time", value: String(1788480000 + hour * 3600 + pick([0, below(3600)])), tz: "UTC" });
    print({ format: "datetime", value: String(1767225600 + hour * 1314000 + below(1314000) + (below(60) - 40) * 31557600), tz: pick(zones) });
  }
}
