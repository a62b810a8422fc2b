package folder

import (
	"cmp"
	"os"
	"path"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"couchbell/shared/registry"
	"couchbell/shared/textfile"
)

// Write replaces the template's files below root so that Read gives exactly this content. Files keep their names.
func (t Template) Write(root string, content registry.Content) error {
	dir := cmp.Or(t.dir, t.Name)
	if err := os.MkdirAll(filepath.Join(root, dir), 0o777); err != nil {
		return err
	}
	detailsText, err := yaml.Marshal(details{Details: content.Details, Verbatim: !survivesDecoding(content.Body) || !survivesDecoding(content.HTML)})
	if err != nil {
		return err
	}
	if string(detailsText) == "{}\n" {
		detailsText = nil
	}
	for role, text := range map[string]string{bodyFile: content.Body, htmlFile: content.HTML, detailsFile: string(detailsText)} {
		file := filepath.Join(root, cmp.Or(t.files[role], path.Join(dir, role)))
		if text != "" || role == bodyFile {
			err = os.WriteFile(file, []byte(text), 0o666)
		} else if t.files[role] != "" {
			err = os.Remove(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func survivesDecoding(text string) bool {
	decoded, _ := textfile.Decode("", []byte(text))
	return decoded == text
}
