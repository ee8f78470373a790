//go:build !nocloud

package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/s3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADiskKeepsTheContract(t *testing.T) { checkContract(t, t.TempDir()+"/new/lake") }

func TestS3KeepsTheContract(t *testing.T) {
	setAWSVariables(t)
	checkContract(t, s3.Start(t, nil).Location("some/lake"))
}

func checkContract(t *testing.T, location string) {
	s, err := Open(t.Context(), location)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, Probe(t.Context(), s))
	t.Run("one of many creators wins", func(t *testing.T) { checkRace(t, s) })
	t.Run("any part of a large file can be read", func(t *testing.T) { checkLargeFile(t, s) })
	t.Run("only published files are listed", func(t *testing.T) { checkListing(t, s) })
	t.Run("files have sizes and versions", func(t *testing.T) { checkVersions(t, s) })
}

func checkVersions(t *testing.T, s Store) {
	ctx := t.Context()
	for _, name := range []string{"a", "b", "b0/x", "c"} {
		must(t, Put(ctx, s, "versions/"+name, []byte("first")))
	}
	next, err := s.ListAfter(ctx, "versions", "a", 1)
	if err != nil || len(next) != 1 || next[0].Name != "b" {
		t.Errorf("next after a is %+v: %v", next, err)
	}
	later, err := s.ListAfter(ctx, "versions", "b", 0)
	must(t, err)
	if len(later) != 2 || later[0].Name != "b0" || later[1].Name != "c" {
		t.Fatalf("after b come %+v", later)
	}
	listed := later[1]
	first, err := s.Stat(ctx, "versions/c")
	must(t, err)
	if first.Name != "c" || first.Size != 5 || listed.Size != 5 || first.Version == "" || first.Version != listed.Version {
		t.Errorf("the file is %+v, and is listed as %+v", first, listed)
	}
	part := make([]byte, 3)
	must(t, s.ReadAt(ctx, "versions/c", part, 1))
	if string(part) != "irs" {
		t.Errorf("read %q", part)
	}
	if err := s.ReadAt(ctx, "versions/c", part, 3); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("reading past the end: %v", err)
	}
	if _, err := s.Stat(ctx, "versions/d"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("describing a missing file: %v", err)
	}
	if OnDisk(s) {
		return // Two writes may fall within one tick of the file system's clock.
	}
	must(t, s.Replace(ctx, "versions/c", []byte("other")))
	second, err := s.Stat(ctx, "versions/c")
	if err != nil || second.Version == first.Version {
		t.Errorf("the replaced file is %+v: %v", second, err)
	}
}

func checkRace(t *testing.T, s Store) {
	var writers sync.WaitGroup
	var winners, winner atomic.Int32
	for n := range byte(8) {
		writers.Go(func() {
			if err := Put(t.Context(), s, "race/file", []byte{n}); err == nil {
				winners.Add(1)
				winner.Store(int32(n))
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	data, err := s.Read(t.Context(), "race/file")
	must(t, err)
	if winners.Load() != 1 || !bytes.Equal(data, []byte{byte(winner.Load())}) {
		t.Errorf("%d won, among them %d, and the file holds %v", winners.Load(), winner.Load(), data)
	}
}

func checkLargeFile(t *testing.T, s Store) {
	data := make([]byte, 2*spoolBlock+100)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	must(t, err)
	must(t, Put(t.Context(), s, "large/file", data))
	file, err := s.Open(t.Context(), "large/file")
	must(t, err)
	defer func() { must(t, file.Close()) }()
	for _, part := range [][2]int64{{file.Size() - 8, 8}, {spoolBlock - 3, 6}, {0, file.Size()}} {
		got, err := io.ReadAll(io.NewSectionReader(file, part[0], part[1]))
		if err != nil || !bytes.Equal(got, data[part[0]:][:part[1]]) {
			t.Errorf("the %d bytes at %d differ: %v", part[1], part[0], err)
		}
	}
}

func checkListing(t *testing.T, s Store) {
	ctx := t.Context()
	for _, name := range []string{"Größe x/b", "Größe x/a", "Größe x/gone", "Größe x/sub/c"} {
		must(t, s.Replace(ctx, name, []byte("old")))
		must(t, s.Replace(ctx, name, []byte("new")))
	}
	must(t, s.Delete(ctx, "Größe x/gone"))
	must(t, s.Delete(ctx, "Größe x/gone"))
	draft, err := s.Create(ctx, "Größe x/discarded")
	must(t, err)
	_, err = draft.Write([]byte("half"))
	must(t, err)
	draft.Discard()
	for folder, want := range map[string]string{"Größe x": "a b sub", "none": ""} {
		entries, err := s.List(ctx, folder)
		must(t, err)
		var names []string
		for _, entry := range entries {
			if names = append(names, entry.Name); entry.Folder != (entry.Name == "sub") || !entry.Folder && entry.Modified.IsZero() {
				t.Errorf("entry %+v", entry)
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s holds %q, want %q", folder, got, want)
		}
	}
	if _, err := s.Read(ctx, "Größe x/gone"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a deleted file: %v", err)
	}
}

func TestLocationsBecomeBucketsAndFolders(t *testing.T) {
	for location, want := range map[string]string{
		"s3a://b/x/y/?region=eu-west-1":          "s3://b?region=eu-west-1 x/y",
		"gs://b":                                 "gs://b ",
		"az://c/a%20b":                           "azblob://c a b",
		"abfss://c@acct.dfs.core.windows.net/x":  "azblob://c?domain=blob.core.windows.net&storage_account=acct x",
		"abfss://c:hunter2@a.dfs.core.invalid/x": "",
		"s3://key:hunter2@b/x":                   "",
		"s3://key:hunter2%@b/x":                  "",
	} {
		address, folder, err := bucketAddress(location)
		if err != nil {
			if want != "" || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", location, err)
			}
		} else if got := address.String() + " " + folder; got != want {
			t.Errorf("%s became %q, want %q", location, got, want)
		}
	}
}

func TestTokensInURLsStayOutOfErrors(t *testing.T) {
	err := bucketError(errors.New(`Put "https://store.invalid/c/x?sv=1&sig=hunter2": refused`))
	if want := `Put "https://store.invalid/c/x": refused`; err.Error() != want {
		t.Errorf("error %q, want %q", err, want)
	}
}
