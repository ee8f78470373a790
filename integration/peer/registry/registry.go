// Package registry runs a Confluent-compatible schema registry on loopback. It
// is srfake, which accepts any JSON as a schema, plus the checks that a real
// registry makes: a schema must be valid Avro, and compatible with the
// subject's earlier versions at the level set through /config (BACKWARD unless
// changed).
package registry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Server is a running registry.
type Server struct {
	server *httptest.Server
	fake   *srfake.Registry
	// registering makes the check of a schema and its registration one step.
	registering sync.Mutex
}

// Start starts an empty registry on a free loopback port.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the schema registry: %w", err)
	}
	s := &Server{fake: srfake.NewRegistry()}
	mux := http.NewServeMux()
	mux.Handle("/", s.fake.Handler())
	mux.HandleFunc("POST /subjects/{subject}/versions", s.register)
	mux.HandleFunc("POST /compatibility/subjects/{subject}/versions", s.test)
	mux.HandleFunc("POST /compatibility/subjects/{subject}/versions/{version}", s.test)
	s.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}}
	s.server.Start()
	return s, nil
}

// URL returns the registry's address, such as http://127.0.0.1:40001.
func (s *Server) URL() string { return s.server.URL }

// Close stops the registry.
func (s *Server) Close() { s.server.Close() }

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	body, candidate, ok := readSchema(w, r)
	if !ok {
		return
	}
	s.registering.Lock()
	defer s.registering.Unlock()
	subject := r.PathValue("subject")
	known := s.ask(http.MethodPost, "/subjects/"+url.PathEscape(subject), body).Code == http.StatusOK
	if !known {
		if err := candidate.follows(s.versions(subject), s.level(subject)); err != nil {
			refuse(w, http.StatusConflict, sr.ErrIncompatibleSchema.Code, fmt.Sprintf(
				"Schema being registered is incompatible with an earlier schema for subject %q, details: [%v]", subject, err))
			return
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.fake.Handler().ServeHTTP(w, r)
}

// test answers whether a schema would be accepted, without registering it.
func (s *Server) test(w http.ResponseWriter, r *http.Request) {
	_, candidate, ok := readSchema(w, r)
	if !ok {
		return
	}
	subject := r.PathValue("subject")
	earlier := s.versions(subject)
	if version := r.PathValue("version"); version != "" && (version != "latest" || len(earlier) > 0) {
		text, found := s.version(subject, version)
		if !found {
			refuse(w, http.StatusNotFound, sr.ErrVersionNotFound.Code, fmt.Sprintf("Version %s not found.", version))
			return
		}
		earlier = []string{text}
	}
	result := sr.CheckCompatibilityResult{Is: true}
	if err := candidate.follows(earlier, s.level(subject)); err != nil {
		result = sr.CheckCompatibilityResult{Messages: []string{err.Error()}}
	}
	reply(w, http.StatusOK, result)
}

// versions returns a subject's schemas, oldest first.
func (s *Server) versions(subject string) []string {
	numbers, _ := get[[]int](s, "/subjects/"+url.PathEscape(subject)+"/versions")
	var texts []string
	for _, number := range numbers {
		if text, found := s.version(subject, strconv.Itoa(number)); found {
			texts = append(texts, text)
		}
	}
	return texts
}

func (s *Server) version(subject, version string) (string, bool) {
	stored, found := get[sr.Schema](s, "/subjects/"+url.PathEscape(subject)+"/versions/"+url.PathEscape(version))
	return stored.Schema, found
}

func (s *Server) level(subject string) sr.CompatibilityLevel {
	config, _ := get[struct{ CompatibilityLevel sr.CompatibilityLevel }](s,
		"/config/"+url.PathEscape(subject)+"?defaultToGlobal=true")
	return config.CompatibilityLevel
}

// ask sends a request to srfake, which shows most of its state in no other way.
func (s *Server) ask(method, path string, body []byte) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	s.fake.Handler().ServeHTTP(answer, httptest.NewRequest(method, path, bytes.NewReader(body)))
	return answer
}

func get[T any](s *Server, path string) (value T, found bool) {
	answer := s.ask(http.MethodGet, path, nil)
	found = answer.Code == http.StatusOK && json.Unmarshal(answer.Body.Bytes(), &value) == nil
	return value, found
}

// readSchema parses the schema in a request, or answers that it is invalid.
func readSchema(w http.ResponseWriter, r *http.Request) (body []byte, parsed schema, ok bool) {
	var request sr.Schema
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err == nil {
		parsed, err = parse(request.Schema)
	}
	if err != nil {
		refuse(w, http.StatusUnprocessableEntity, sr.ErrInvalidSchema.Code, "Invalid schema, details: "+err.Error())
	}
	return body, parsed, err == nil
}

func refuse(w http.ResponseWriter, status, code int, message string) {
	reply(w, status, struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}{code, message})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}
