"""The sections of the report and the slides, one module per subject. ``report.SECTION_MODULES`` lists them in order.

Each module defines ``build_sections(context, job_results)``. One that needs fits beyond the comparison's also defines
``list_jobs(context)``, and one that exports data defines ``build_tables(context, job_results)``.
"""
