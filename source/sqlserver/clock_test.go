package sqlserver

import (
	"errors"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestACommitIsFoundHoweverFarItIsFromTheLast(t *testing.T) {
	const count = 100
	var commits commitTimes
	for i := range byte(count) {
		commits = append(commits, commitTime{lsn: lsn{9: 2*i + 1}, millis: int64(i)})
	}
	for i := range byte(count + 1) {
		if _, err := commits.from(lsn{9: 2 * i}); !errors.Is(err, source.ErrUnreadable) {
			t.Errorf("the LSN before commit %d gives %v", i, err)
		}
	}
	for i, commit := range commits {
		if rest, err := commits.from(commit.lsn); err != nil || len(rest) != count-i {
			t.Errorf("commit %d is followed by %d: %v", i, len(rest)-1, err)
		}
	}
}
