package spark

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

//go:embed peer.py
var script string

// process is peer.py. Nobody stops it: its input ends with the test program, and
// it then stops Spark and removes its files.
type process struct {
	turn     sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
	// log has what Python and the JVM printed.
	log *os.File
}

type request struct {
	SQL      string            `json:"sql"`
	Settings map[string]string `json:"settings"`
}

type reply struct {
	Rows  []Row
	Error string
}

// startProcess takes a Python environment with Delta's jars in its folder delta.
func startProcess(home string) (*process, error) {
	log, err := os.CreateTemp("", "ctcast-spark-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(log.Name()); err != nil {
		return nil, err
	}
	python := exec.Command(filepath.Join(home, "bin", "python"), "-c", script, filepath.Join(home, "delta"))
	python.Stderr = log
	in, err := python.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := python.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{requests: json.NewEncoder(in), replies: json.NewDecoder(out), log: log}, python.Start()
}

func (p *process) ask(r request) ([]Row, error) {
	p.turn.Lock()
	defer p.turn.Unlock()
	var answer reply
	err := p.requests.Encode(r)
	if err == nil {
		err = p.replies.Decode(&answer)
	}
	if err != nil {
		printed, _ := io.ReadAll(io.NewSectionReader(p.log, 0, 1<<16))
		return nil, fmt.Errorf("the process has ended: %w\n%s", err, printed)
	}
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Rows, nil
}
