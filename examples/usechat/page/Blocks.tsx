import type { Block, Cell } from './types';

/** Blocks shows every kind of block as a table. Its texts are already formatted for the viewer. */
export function Blocks({ blocks }: { blocks: Block[] }) {
  return blocks.map((block, i) => {
    const { head, rows } = asTable(block);
    return (
      <figure key={i}>
        <table>
          <caption>{block.title}</caption>
          <thead>
            <tr>{head.map((label, col) => <th key={col}>{label}</th>)}</tr>
          </thead>
          <tbody>
            {rows.map((cells, row) => (
              <tr key={row}>{cells.map((cell, col) => <td key={col} className={cell.tone}>{cell.text}</td>)}</tr>
            ))}
          </tbody>
        </table>
        {block.note && <figcaption>{block.note}</figcaption>}
      </figure>
    );
  });
}

function asTable(block: Block): { head: string[]; rows: Cell[][] } {
  switch (block.type) {
    case 'table':
      return { head: block.columns.map((column) => column.label), rows: block.rows };
    case 'metrics':
      return { head: block.items.map((item) => item.label), rows: [block.items] };
    case 'series':
      return { head: [block.x, ...block.series].map((line) => line.label), rows: block.points.map((point) => [point.x, ...point.y]) };
  }
}
