package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// announcementPath is where the sandbox that started last leaves its
// simulator's URL for the sql command.
func announcementPath() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "ctcast", "sandbox"), err
}

func announce(source string) (withdraw func() error, _ error) {
	path, err := announcementPath()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		return nil, err
	}
	return func() error {
		// A later sandbox may have taken the file over.
		if current, err := announced(); err == nil && current == source {
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	}, nil
}

func announced() (string, error) {
	const remedy = "start `ctcast-sandbox` in another terminal, or give --source"
	path, err := announcementPath()
	if err != nil {
		return "", fmt.Errorf("cannot look for a running sandbox: %w; give --source", err)
	}
	source, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(source) == 0 {
		return "", errors.New("no sandbox is running; " + remedy)
	}
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, remedy)
	}
	return string(source), nil
}
