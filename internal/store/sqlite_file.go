package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// synchronous is how hard a commit syncs. It is a variable only so that the test of "on disk
// before the 200" can link a binary without syncing, and see itself fail.
var synchronous = "FULL"

const (
	// lockWait lets a restart overlap the old process's last seconds.
	lockWait = 8 * time.Second
	// smallestDatabase is SQLite's smallest page.
	smallestDatabase = 512
)

// sqliteFile is a store file that this process has to itself.
type sqliteFile struct {
	path string
	info fs.FileInfo
	lock *flock.Flock
}

func lockSQLite(path string) (*sqliteFile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// The lock belongs beside the file itself, whatever link leads there.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(path+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrInUse
	} else if err != nil {
		return nil, err
	}
	return &sqliteFile{path: path, lock: lock}, nil
}

// create makes the file private before SQLite sees it; the files beside it take its mode. SQLite
// would treat the remains of a store as a new one, so those are refused here.
func (f *sqliteFile) create() error {
	const advice = "restore a backup, or remove the file and those beside it to start with an empty store"
	size := func(path string) int64 {
		info, err := os.Stat(path)
		if err != nil {
			return -1
		}
		return info.Size()
	}
	switch own, log := size(f.path), size(f.path+"-wal"); {
	case own < 0 && log > 0:
		return errors.New("the file is missing, but its -wal file is there: " + advice)
	case own < 0:
		if err := f.markUsed(false); err != nil {
			return err
		}
	case own < smallestDatabase && (own > 0 || log > 0 || size(f.path+".used") == 0):
		return errors.New("the file has been cut short: " + advice)
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	f.info, err = file.Stat()
	if err == nil && f.info.Mode().Perm()&0o077 != 0 {
		_ = file.Chmod(0o600) // a restored copy; where the file is another user's, its mode is theirs to set
	}
	return errors.Join(err, file.Close())
}

// markUsed tells a store that was emptied from one that a crash left empty as it was being made.
func (f *sqliteFile) markUsed(used bool) error {
	if used {
		return os.WriteFile(f.path+".used", nil, 0o600)
	}
	return os.RemoveAll(f.path + ".used")
}

func (f *sqliteFile) dsn() string {
	query := url.Values{"mode": {"rw"}, "_pragma": {
		"busy_timeout(5000)",
		"journal_mode(WAL)",
		"synchronous(" + synchronous + ")",
		"fullfsync(ON)", // on macOS, fsync alone stops at the drive's cache
		"secure_delete(ON)",
		"temp_store(MEMORY)",
		"cache_size(-256)", // a reader's is emptied by every commit
		"journal_size_limit(134217728)",
		"wal_autocheckpoint(32000)", // only if the checkpointer falls behind
	}}
	return fileURL(f.path, query.Encode())
}

// fileURL names a file by its absolute path, whatever characters that has.
func fileURL(path, query string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}).String()
}

// present matters because commits to a file that was removed would succeed, and be lost.
func (f *sqliteFile) present() error {
	if info, err := os.Stat(f.path); err != nil || !os.SameFile(info, f.info) {
		return fmt.Errorf("the store %s was removed or replaced while in use; restart Caddy", f.path)
	}
	return nil
}

func (f *sqliteFile) release() error {
	return f.lock.Close()
}
