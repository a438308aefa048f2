package module

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/aichat/aichat"
)

// That a variable is written {{name}} is assumed.
var variable = regexp.MustCompile(`\{\{\s*([\w.]+)\s*\}\}`)

// render fills a template in, in one pass: a value is never read as a template.
// A variable with no value stays as it was written.
func render(body string, values map[string]string) (aichat.Draft, error) {
	var text strings.Builder
	missing, seen, done := []string{}, map[string]bool{}, 0
	for _, at := range variable.FindAllStringSubmatchIndex(body, -1) {
		name := body[at[2]:at[3]]
		if value, ok := values[name]; ok {
			text.WriteString(body[done:at[0]])
			text.WriteString(value)
			done = at[1]
		} else if !seen[name] {
			missing, seen[name] = append(missing, name), true
		}
		if text.Len() > maxRecordBytes {
			break
		}
	}
	text.WriteString(body[done:])
	if text.Len() > maxRecordBytes {
		return aichat.Draft{}, invalid("the filled template is over the limit of %d bytes", maxRecordBytes)
	}
	return aichat.Draft{Text: text.String(), Missing: missing}, nil
}

// hasTemplateWith reports whether any template has a variable of that name.
func (m *Module) hasTemplateWith(name string) bool {
	for t := range m.templates.all() {
		for _, match := range variable.FindAllStringSubmatch(t.Body, -1) {
			if match[1] == name {
				return true
			}
		}
	}
	return false
}

type templateRef struct {
	ID string `json:"templateId"`
}

func (m *Module) templateRows() []aichat.Template { return m.templates.rows() }

func checkTemplate(t aichat.Template) error {
	return cmp.Or(checkText("name", t.Name, maxNameBytes), checkText("body", t.Body, maxRecordBytes))
}

func (c *call) addTemplate(p aichat.AddTemplateParams) (aichat.Template, error) {
	t := aichat.Template{Name: p.Name, Body: p.Body, Version: 1}
	if err := cmp.Or(checkTemplate(t), c.templates.checkRoom("templates")); err != nil {
		return t, err
	}
	t.ID = c.newID("tpl_")
	c.templates.put(t.ID, new(t))
	return t, nil
}

// updateTemplate counts a new version when the body changes.
func (c *call) updateTemplate(p aichat.UpdateTemplateParams) (aichat.Template, error) {
	return c.templates.update("template", p.TemplateID, func(t *aichat.Template) error {
		if p.Body != nil && *p.Body != t.Body {
			t.Body, t.Version = *p.Body, t.Version+1
		}
		setIfSent(&t.Name, p.Name)
		return checkTemplate(*t)
	})
}

// deleteTemplate refuses while an agent or a binding needs the template.
func (c *call) deleteTemplate(p templateRef) (none okReply, err error) {
	for a := range c.agents.all() {
		if a.TemplateID == p.ID {
			return none, invalidState("agent %s uses the template", a.ID)
		}
	}
	for b := range c.bindings.all() {
		if b.TemplateID == p.ID {
			return none, invalidState("binding %s uses the template", b.ID)
		}
	}
	return replyOK, c.templates.delete("template", p.ID)
}

func (c *call) testTemplate(p aichat.TestTemplateParams) (aichat.Draft, error) {
	t, err := c.templates.find("template", p.TemplateID)
	if err != nil {
		return aichat.Draft{}, err
	}
	return render(t.Body, p.Variables)
}
