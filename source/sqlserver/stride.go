package sqlserver

import (
	"math"

	"github.com/ctcast/ctcast/source"
)

// strideShare is how full a guessed page is meant to be. One that overflows
// costs a further read, for which the table must wait.
const strideShare = 0.8

// stride measures the finished page in commits, or in commands if it lies
// inside one commit, and expects the rows after it to be as dense.
func (b *pageBuilder) stride() func(source.Position) source.Position {
	if len(b.page.Changes) == 0 {
		return nil
	}
	w := b.window
	first, through := placeOf(b.page.Changes[0].Position), placeOf(b.page.Through)
	scale := strideShare * float64(b.limit.Rows) / float64(b.rows)
	if first.commit == through.commit && b.page.Through.InsideCommit() {
		if !b.hasCommand {
			return nil
		}
		commands := scale * float64(through.command-first.command+1)
		return func(from source.Position) source.Position { return commandsAfter(from, through.commit, commands) }
	}
	from, _ := w.times.find(first.commit)
	to, _ := w.times.find(through.commit)
	commits := int(min(scale*float64(to-from+1), windowCommits))
	return func(from source.Position) source.Position { return w.commitsAfter(from, commits) }
}

func commandsAfter(from source.Position, commit lsn, commands float64) source.Position {
	at := placeOf(from)
	insideSameCommit := at.commit == commit && from.InsideCommit()
	if !insideSameCommit || commands < 1 || float64(at.command)+commands > math.MaxInt32 {
		return source.Position{}
	}
	at.command += uint32(commands)
	at.seqval, at.operation = lastSeqval(), opAfterUpdate
	return at.position()
}

func (w *window) commitsAfter(from source.Position, commits int) source.Position {
	i, _ := w.times.find(commitOf(from))
	i += commits
	if commits < 1 || i >= len(w.times) || w.times[i].lsn.compare(w.end) >= 0 {
		return source.Position{}
	}
	return w.times[i].lsn.end()
}
