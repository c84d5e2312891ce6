package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// A file is a path to hash, or one that the walk could not read.
type file struct {
	path string
	err  error
}

// walk yields the regular files under the roots, as they are asked for. It follows no link but a root.
func walk(ctx context.Context, roots []string) iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, root := range roots {
			if info, err := os.Stat(root); err != nil || !info.IsDir() {
				if !yield(file{root, err}) {
					return
				}
				continue
			}
			err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if (err != nil || entry.Type().IsRegular()) && !yield(file{path, err}) {
					return context.Canceled
				}
				return ctx.Err()
			})
			if err != nil {
				return
			}
		}
	}
}

// checksumLine hashes the file, and copies what it reads to progress.
func (f file) checksumLine(ctx context.Context, progress io.Writer) (string, error) {
	if f.err != nil {
		return "", f.err
	}
	content, err := os.Open(f.path)
	if err != nil {
		return "", err
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { content.Close() })() // ends the copy

	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(digest, progress), content); err != nil {
		return "", err
	}

	// sha256sum marks a line with a backslash if the name in it is escaped.
	mark, name := "", strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace(f.path)
	if name != f.path {
		mark = `\`
	}
	return fmt.Sprintf("%s%x  %s", mark, digest.Sum(nil), name), nil
}
