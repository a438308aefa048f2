// The view model of a table, as package format makes it, with Intl formatters that are made once.

const viewers = new Map();
const PRICE_DIGITS = 5;
const SIDES = ['Buy', 'Sell'];
const FIGURES = new Set(['login', 'lots', 'price', 'money']);

// formatsFor returns, for each column format, a function from a value to a cell.
export function formatsFor(locale, timeZone, currency) {
  const key = `${locale} ${timeZone} ${currency}`;
  if (!viewers.has(key)) viewers.set(key, newFormats(locale, timeZone, currency));
  return viewers.get(key);
}

function newFormats(locale, timeZone, currency) {
  const number = (options) => new Intl.NumberFormat(locale, { signDisplay: 'negative', ...options }).format;
  const lots = number({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const price = number({ minimumFractionDigits: PRICE_DIGITS, maximumFractionDigits: PRICE_DIGITS });
  const money = number({ style: 'currency', currency });
  const profit = number({ style: 'currency', currency, signDisplay: 'exceptZero' });
  const datetime = new Intl.DateTimeFormat(locale, { dateStyle: 'medium', timeStyle: 'medium', timeZone }).format;
  return {
    login: (value) => ({ text: String(value) }),
    symbol: (value) => ({ text: value }),
    tradeType: (value) => ({ text: SIDES[value] }),
    lots: (value) => ({ text: lots(value) }),
    price: (value) => ({ text: price(value) }),
    money: (value) => ({ text: money(value) }),
    datetime: (value) => ({ text: datetime(value * 1000) }),
    profit: (value) => (value === 0 ? { text: profit(value) } : { text: profit(value), tone: value > 0 ? 'positive' : 'negative' }),
  };
}

export function view(blocks, formats) {
  return blocks.map(({ title, columns, rows }) => {
    const cells = columns.map(({ key, format }) => formats[key === 'profit' ? 'profit' : format]);
    return {
      type: 'table',
      title,
      columns: columns.map(({ key, label, format }) => ({
        key,
        label,
        align: FIGURES.has(format) ? 'end' : 'start',
        monospace: format === 'symbol' || undefined,
      })),
      rows: rows.map((row) => columns.map(({ key }, i) => cells[i](row[key]))),
    };
  });
}
