"""The Lessons page."""

from polydomain_pages.dashboard.lessons import page

page.render_page()
