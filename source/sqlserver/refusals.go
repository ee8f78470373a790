package sqlserver

import (
	"sync"
	"time"
)

// refusals remembers the optional statements that the server has refused, as a
// DBA who audits denied permissions should not see them every few seconds.
type refusals struct {
	mu sync.Mutex
	at map[string]time.Time
}

// try runs a statement unless it was refused lately, and reports whether it
// worked. A refusal is not an error.
func (r *refusals) try(sql string, run func() error) (worked bool, err error) {
	const askAgainAfter = 10 * time.Minute
	r.mu.Lock()
	at, refused := r.at[sql]
	r.mu.Unlock()
	if refused && time.Since(at) < askAgainAfter {
		return false, nil
	}
	err = run()
	if !isRefusal(err) {
		return err == nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at == nil {
		r.at = map[string]time.Time{}
	}
	r.at[sql] = time.Now()
	return false, nil
}
