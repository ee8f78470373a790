package child

import (
	"errors"
	"os"
)

// Freeze fails, as Windows cannot suspend a process by signal.
func Freeze(*os.Process) error { return errors.ErrUnsupported }

// Thaw fails, as Freeze does.
func Thaw(*os.Process) error { return errors.ErrUnsupported }
