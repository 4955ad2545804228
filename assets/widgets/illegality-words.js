// Marks the words of a text that are not in its longest common subsequence with another.
const MOST_CELLS = 4e6;

export function changedWords(make, text, other) {
  const [own, theirs] = [text, other].map((whole) => whole.match(/[\p{L}\p{N}']+|[^\p{L}\p{N}']+/gu) ?? []);
  if (own.length * theirs.length > MOST_CELLS) return [text];
  const common = Array.from({ length: own.length + 1 }, () => new Uint16Array(theirs.length + 1));
  // A gap counts for less than a word, or the spaces would line up at the words' expense.
  const worth = (piece) => (/[\p{L}\p{N}]/u.test(piece) ? 4 : 1);
  for (let i = own.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      common[i][j] = own[i] === theirs[j] ? common[i + 1][j + 1] + worth(own[i]) : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const changed = [];
  for (let [i, j] = [0, 0]; i < own.length; ) {
    if (own[i] === theirs[j]) [changed[i++], j] = [false, j + 1];
    else if (j < theirs.length && common[i][j + 1] > common[i + 1][j]) j++;
    else changed[i++] = true;
  }
  const runs = [];
  own.forEach((piece, i) => {
    const marked = worth(piece) > 1 ? changed[i] : Boolean(changed[i - 1] && changed[i + 1]);
    if (runs.at(-1)?.marked === marked) runs.at(-1).text += piece;
    else runs.push({ marked, text: piece });
  });
  return runs.map((run) => (run.marked ? make("mark", {}, run.text) : run.text));
}
