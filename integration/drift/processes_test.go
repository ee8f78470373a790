package drift_test

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func killCopy(e *event) {
	e.beginRunning()
	e.write()
	e.Capture()
	e.pipeline.Kill()
	e.stopped = true
}

// killBeforeCommit leaves records in the topics that the next start aborts.
func killBeforeCommit(e *event) {
	var tried, killed atomic.Bool
	e.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if killed.Load() {
			e.Fake.DropControl()
			return nil, nil, false
		}
		e.Fake.KeepControl()
		tried.Store(true)
		return nil, errors.New("the commit is lost"), true
	})
	e.beginRunning()
	e.Await("a commit", tried.Load)
	e.pipeline.Kill()
	killed.Store(true)
	e.stopped = true
}

// replaceCopy starts a second copy, which fences the first.
func replaceCopy(e *event) {
	e.beginRunning()
	first := e.pipeline
	e.start()
	e.Await("the first copy to give way", func() bool {
		e.write()
		return !first.Running()
	})
	first.WantExit(1, "has taken over")
}
