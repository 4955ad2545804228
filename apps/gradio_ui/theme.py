"""Gradio's own components, in the colours of `assets/web/workbench.css`."""

import gradio as gr

HEAD = """
<link rel="stylesheet" href="livepaper/web/workbench.css">
<link rel="stylesheet" href="livepaper/web/gradio.css">
<link rel="preload" href="livepaper/templates.json" as="fetch" crossorigin>
<link rel="preload" href="livepaper/plotly.min.js" as="script" fetchpriority="low">
""" + "".join(
    f'<link rel="modulepreload" href="livepaper/web/{name}.js">'
    for name in ("gradio", "navigation", "page", "report", "views", "widget-host", "number-input", "tour")
)


def theme() -> gr.themes.Base:
    both = {
        "body_text_color": "var(--lp-ink)",
        "body_text_color_subdued": "var(--lp-muted)",
        "block_info_text_color": "var(--lp-muted)",
        "block_title_text_color": "var(--lp-ink)",
        "block_background_fill": "transparent",
        "border_color_primary": "var(--lp-line)",
        "input_background_fill": "var(--lp-card)",
        "input_border_color": "var(--lp-line)",
        "background_fill_primary": "var(--lp-card)",
        "background_fill_secondary": "var(--lp-soft)",
        "link_text_color": "var(--lp-accent)",
        "button_primary_background_fill": "#0069A5",
        "button_primary_background_fill_hover": "#00588B",
        "button_primary_text_color": "white",
        "button_secondary_background_fill": "var(--lp-soft)",
        "checkbox_label_background_fill": "var(--lp-soft)",
        "checkbox_background_color_selected": "#0072B2",
    }
    return gr.themes.Base(
        primary_hue="sky",
        neutral_hue="slate",
        font=[gr.themes.LocalFont("IBM Plex Sans", weights=[400, 700]), "system-ui", "sans-serif"],
        font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=[400]), "ui-monospace", "monospace"],
    ).set(
        **both,
        **{f"{name}_dark": value for name, value in both.items()},
        body_background_fill="#F6F7FA",
        body_background_fill_dark="#0D1119",
        color_accent="var(--lp-accent)",
        block_border_width="0px",
        block_padding="0px",
        block_shadow="none",
        block_title_text_weight="600",
        block_info_text_size="12.5px",
        input_border_width="1px",
        input_padding="7px 10px",
        checkbox_label_padding="4px 8px",
        button_large_padding="8px 14px",
        layout_gap="14px",
        form_gap_width="14px",
    )
