package smallfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadUpToItsLimit(t *testing.T) {
	for limit, refusal := range map[int64]string{64 << 10: "the file is over the limit of 64 KiB", 1 << 20: "the file is over the limit of 1 MiB"} {
		read := func(size int64) ([]byte, error) {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
				t.Fatal(err)
			}
			return Read(path, limit)
		}
		if data, err := read(limit); err != nil || int64(len(data)) != limit {
			t.Errorf("read %d of %d bytes (%v)", len(data), limit, err)
		}
		if _, err := read(limit + 1); !errors.Is(err, ErrTooLarge) || err.Error() != refusal {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestErrorsLeaveOutThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hunter2")
	if _, err := Read(path, 1<<10); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, 1<<10); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a directory: %v", err)
	}
}
