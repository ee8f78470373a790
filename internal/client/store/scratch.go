package store

import (
	"errors"
	"fmt"
	"os"
)

// scratch is a temporary file that not even a crash leaves behind.
type scratch struct {
	file *os.File
	// linked is set where an open file cannot be removed.
	linked bool
}

func newScratch() (*scratch, error) {
	file, err := os.CreateTemp("", "ctcast-store-")
	if err != nil {
		// Not wrapped, or a missing directory would pass for a missing object.
		return nil, fmt.Errorf("a bucket's files pass through the temporary directory (%s); set TMPDIR to one that can be written", err.Error())
	}
	return &scratch{file: file, linked: os.Remove(file.Name()) != nil}, nil
}

func (s *scratch) Close() error {
	err := s.file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
