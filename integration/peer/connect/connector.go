package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Add creates or reconfigures a connector, and waits until its task runs.
func (w *Worker) Add(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := w.change(ctx, http.MethodPut, name, "/config", body); err != nil {
		return err
	}
	return w.awaitState(ctx, name, "RUNNING", 1)
}

// Stop stops a connector cleanly, which stores its last offset, and waits
// until its task is gone.
func (w *Worker) Stop(ctx context.Context, name string) error {
	if err := w.change(ctx, http.MethodPut, name, "/stop", nil); err != nil {
		return err
	}
	return w.awaitState(ctx, name, "STOPPED", 0)
}

// Resume starts a stopped connector again, and waits until its task runs.
func (w *Worker) Resume(ctx context.Context, name string) error {
	if err := w.change(ctx, http.MethodPut, name, "/resume", nil); err != nil {
		return err
	}
	return w.awaitState(ctx, name, "RUNNING", 1)
}

// Check returns an error, with Java's trace, if a connector or its task has failed.
func (w *Worker) Check(ctx context.Context, name string) error {
	s, err := w.status(ctx, name)
	return errors.Join(err, s.failure())
}

type state struct{ State, Trace string }

type status struct {
	Connector state
	Tasks     []state
}

func (s status) failure() error {
	for _, part := range append(s.Tasks, s.Connector) {
		if part.State == "FAILED" {
			return fmt.Errorf("the connector has failed: %s", part.Trace)
		}
	}
	return nil
}

func connectorPath(name string) string { return "/connectors/" + url.PathEscape(name) }

func (w *Worker) status(ctx context.Context, name string) (s status, err error) {
	err = w.call(ctx, http.MethodGet, connectorPath(name)+"/status", nil, &s)
	return s, err
}

func (w *Worker) awaitState(ctx context.Context, name, want string, tasks int) error {
	return w.await(ctx, fmt.Sprintf("connector %s to be %s", name, want), func() (bool, error) {
		s, err := w.status(ctx, name)
		if refusedWith(err, http.StatusNotFound) {
			return false, nil
		}
		reached := s.Connector.State == want && len(s.Tasks) == tasks && (tasks == 0 || s.Tasks[0].State == want)
		return reached, errors.Join(err, s.failure())
	})
}

// change sends a request about a connector, again while the cluster rebalances.
func (w *Worker) change(ctx context.Context, method, name, path string, body []byte) error {
	return w.await(ctx, "the worker to change connector "+name, func() (bool, error) {
		err := w.call(ctx, method, connectorPath(name)+path, body, nil)
		if refusedWith(err, http.StatusConflict) {
			return false, nil
		}
		return true, err
	})
}

type refusal struct {
	code int
	body []byte
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.code, r.body) }

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// call sends a request, and decodes the answer into answer unless that is nil.
func (w *Worker) call(ctx context.Context, method, path string, body []byte, answer *status) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+w.addr+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return &refusal{response.StatusCode, text}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
